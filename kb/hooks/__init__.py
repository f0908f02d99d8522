"""One module for each moment of an agent session. dispatch.py chooses among them."""
