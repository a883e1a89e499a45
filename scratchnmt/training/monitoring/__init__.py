"""How a run is doing: its log and metrics, its scores on dev, and the search that dev favours."""
