"""The bin matrix. Only this folder knows how codes are stored."""
