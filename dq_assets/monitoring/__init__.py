"""What a monitor does inside its steps and ticks. Imported there, and not when definitions load."""
