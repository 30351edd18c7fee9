"""Every look inside a model. Each gives a result, which `pictures` draws."""
