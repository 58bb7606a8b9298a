"""`tidemill server`: copies runs and logs into the store, and serves them."""
