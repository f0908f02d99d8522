"""What kb does at each moment of an agent's session, such as a prompt or a failed command.

dispatch.py reads the client's event and chooses the module for its moment. Two commands are built
from the same parts: `kb run` in run.py, and `kb brief` in brief.py.
"""
