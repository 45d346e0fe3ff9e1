"""The `equating` study: Figure 11.1, and Tables 11.1, 11.4 and 11.5."""
