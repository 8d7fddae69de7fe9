"""Pictures drawn by matplotlib, which is imported with the first of them that is called."""
