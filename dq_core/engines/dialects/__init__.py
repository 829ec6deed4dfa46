"""What differs between engines' SQL, in a file for each."""
