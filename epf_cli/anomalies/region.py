from epf_cli.anomalies.detection import with_region as with_region
