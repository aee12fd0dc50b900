import re
import runpy
from pathlib import Path
from unittest.mock import create_autospec

import pytest

import ppl_models as ppl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need their own input files. tests/readers/test_manual.py runs all but the README.
READER_PAGES = ("README", "data", "layouts", "checking")
README_FILES = {
    "choices.csv": "person,choice,a_x1,a_p1,b_x1,b_p1\n1,a,5,1,4,1",
    "gambles.csv": "person,gain,loss,choice\n1,12,5,accept\n1,8,9,reject",
    "lists.csv": "person,safe\n1,4",
    "menu.csv": "person,gamble\n1,2",
    "prices.csv": "person,price,prize,p\n1,4,10,0.5",
    "budgets.csv": "person,x1,x2,max1,max2\n1,30,35,60,70",
    "answers.csv": "person,heads,price\n1,5,20\n2,4,10",
}
MAX_README_EXAMPLE_LINES = 10


def read_python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("block", read_python_blocks(ROOT / "README.md"), ids=README_FILES)
def test_readme_example_runs_alone(block, fit, small_survey_fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in README_FILES.items():
        Path(name).write_text(content, "utf-8")
    monkeypatch.setattr(
        ppl.ChoiceModel, "fit", create_autospec(ppl.ChoiceModel.fit, return_value=fit)
    )
    monkeypatch.setattr(
        ppl.SurveyModel, "fit", create_autospec(ppl.SurveyModel.fit, return_value=small_survey_fit)
    )
    exec(block, {})
    assert len(block.splitlines()) <= MAX_README_EXAMPLE_LINES


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.stem not in READER_PAGES], ids=lambda p: p.stem
)
def test_examples_run(page, study, tmp_path, monkeypatch):
    blocks = read_python_blocks(page)
    monkeypatch.chdir(tmp_path)
    study.to_csv("choices.csv", index=False)
    scope = {}
    exec("\n".join(blocks), scope)
    assert all(scope[name].converged for name in ("fit", "result") if name in scope)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_api_page_is_current():
    generator = runpy.run_path(ROOT / "docs" / "generate_api.py")
    page = generator["API_PAGE"].read_text("utf-8")
    assert page == generator["render_page"](), "Run: python docs/generate_api.py"
