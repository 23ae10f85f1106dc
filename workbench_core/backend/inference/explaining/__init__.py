"""What a trained model goes by: heat maps on images, and the importance of a table's columns."""
