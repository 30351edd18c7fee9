"""Safe writing: whole files, the guard on outputs, swapping a folder's files, and the cache."""
