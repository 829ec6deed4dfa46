"""A model as bytes, and the migrations from earlier formats."""
