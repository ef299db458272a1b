"""From a request to a proposal: decoding, then the gates."""
