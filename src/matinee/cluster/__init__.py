"""Several machines, on Ray. Only the running of functions is here: the functions are those of one machine."""
