"""What circuits are built of. Each kind of cell is defined here, and emitted in hdl/cells.py."""
