"""From a file, as people and spreadsheets save it, to a table with one step to a row."""
