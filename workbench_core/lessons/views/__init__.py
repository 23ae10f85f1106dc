"""The figures that show why a race ended as it did. `spec/catalog/lesson_views.py` lists them."""
