"""The panels. Each gets the Workbench, and knows neither the window nor the other packages here."""
