"""The chips that circuits are made for, and what things cost on them."""
