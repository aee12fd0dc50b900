import pandas as pd
from scipy import stats


def assert_no_drift(changes):
    """Assert that no column of the `(replication, quantity)` changes has a mean other than 0."""
    changes = pd.DataFrame(changes)
    p_values = pd.Series(stats.ttest_1samp(changes, 0).pvalue, changes.columns) * changes.shape[1]
    assert (p_values > 0.001).all(), p_values.sort_values().head()
