"""A folder of tests for each folder of the package. `project` tests it as a whole, and `support` holds helpers."""
