load_from:
  - python_module:
      module_name: dq_assets.demo.definitions
      location_name: demo
