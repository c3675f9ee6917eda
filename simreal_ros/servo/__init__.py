"""The STS3215 bus, on feetech-servo-sdk."""
