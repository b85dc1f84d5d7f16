"""Model providers, their prices and meter, and the gateway through which scripts reach them."""
