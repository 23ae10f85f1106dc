"""Small pieces of real PyTorch, run line by line for a lesson."""
