"""The console's pages: each reads, or sends one command."""
