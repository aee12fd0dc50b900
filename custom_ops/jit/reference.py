"""Pass a named tuple between kernels by reference.

numba passes a tuple as all of its scalars. For a tuple of many arrays, most of the compilation
time would go into those argument lists.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class ReferenceType(types.Type):
    """A pointer to a named tuple, with the tuple's attributes."""

    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type = tuple_type
        super().__init__(name=f"reference({tuple_type})")

    @property
    def mangling_args(self) -> tuple[str, tuple[str]]:
        return "reference", (self.tuple_type.instance_class.__name__,)


@register_model(ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: ReferenceType) -> None:
        pointer_type = manager.lookup(reference.tuple_type).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer_type)


@infer_getattr
class _ReferenceAttributes(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, reference: ReferenceType, name: str) -> Any:
        field = reference.tuple_type[reference.tuple_type.fields.index(name)]
        return ReferenceType(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(ReferenceType)
def _load_field(_context: Any, builder: Any, reference: Any, pointer: Any, name: str) -> Any:
    index = reference.tuple_type.fields.index(name)
    field_pointer = cgutils.gep_inbounds(builder, pointer, 0, index)
    if isinstance(reference.tuple_type[index], types.BaseNamedTuple):
        return field_pointer
    field = builder.load(field_pointer)
    # A tuple is immutable, so LLVM may move this load out of a loop that writes to arrays.
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


@intrinsic
def create_reference(_context: Any, value: Any) -> Any:
    """Copy a named tuple to the calling kernel's stack, and return a reference to it.

    The reference is only for `call_procedure`. In the kernel that creates it, LLVM could move an
    invariant load ahead of the copy.
    """

    def generate_code(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return ReferenceType(value)(value), generate_code
