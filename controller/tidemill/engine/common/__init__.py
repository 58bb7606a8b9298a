"""What every part of the engine uses: problems with a manifest, the parts of a status, and the metering of work."""
