"""Where models and history are kept."""
