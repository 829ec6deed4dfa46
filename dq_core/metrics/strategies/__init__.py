"""How a value is judged against its history. Building a strategy imports nothing heavy."""
