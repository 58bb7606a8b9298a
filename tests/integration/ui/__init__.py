"""A package, so that its tests share one browser. Playwright's event loop must be gone before other tests run."""
