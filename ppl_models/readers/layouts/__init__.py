"""The steps from a lab's layout to the standard layout."""
