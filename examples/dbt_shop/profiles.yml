shop:
  target: local
  outputs:
    local:
      type: duckdb
      path: shop.duckdb
      retries:
        connect_attempts: 6  # while another run reads the file
