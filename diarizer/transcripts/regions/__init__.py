"""The formats that say when somebody speaks. `annotations` chooses among them."""
