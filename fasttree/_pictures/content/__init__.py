"""What a picture of a tree says, whatever draws it."""
