"""The whole product, shown on public faces."""
