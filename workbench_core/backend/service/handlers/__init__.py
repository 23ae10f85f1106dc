"""One function for each request, in modules that mirror those of `spec/protocol`."""
