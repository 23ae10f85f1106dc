"""The service process, and the handlers of the requests that it answers."""
