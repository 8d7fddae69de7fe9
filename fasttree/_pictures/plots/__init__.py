"""Pictures drawn by matplotlib, which is imported on first use."""
