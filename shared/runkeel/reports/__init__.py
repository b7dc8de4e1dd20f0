"""What is stored, retold for people. The command line and the console both draw from here."""
