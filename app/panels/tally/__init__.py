"""The page on which a teacher sees what the class has answered."""
