- id: berth-check
  name: berth check
  description: Say what a commit makes worse about where pods run. Give -f and --snapshot as args.
  entry: berth check --base-ref=HEAD
  language: golang
  files: \.(ya?ml|json|tpl)$
  pass_filenames: false
