from epf_cli.anomalies.names import Method as Method
