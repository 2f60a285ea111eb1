"""Secret detection, reversible masking, and checks on outbound content."""
