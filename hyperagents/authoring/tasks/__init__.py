"""From the tasks that people have to a benchmark: importing, mining and growing them."""
