"""The comparison with a real Debezium."""
