# goreleaser release --snapshot --clean    builds everything into dist/
# goreleaser release --clean               also publishes the current tag
version: 2
project_name: berth

builds:
  - main: ./cmd/berth
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md, docs, examples, deploy]

checksum:
  name_template: checksums.txt

release:
  github: {owner: berth-scheduler, name: berth}

# Krew links one name for each plugin. The manifests land in dist/krew.
krews:
  - &plugin
    name: berth
    short_description: Predict and explain where pods land
    description: |
      Gives kube-scheduler's answers before anything is deployed, from files or
      a live cluster: where pods land, why they do not, and what a failure breaks.
    homepage: https://github.com/berth-scheduler/berth
    skip_upload: true
    repository: {owner: berth-scheduler, name: krew-index}
  - <<: *plugin
    name: schedule
    short_description: Dry-run the scheduler on manifests
    description: &plan |
      Shows where the pods of your manifests would land, and what would stay
      Pending. It is "berth plan", and never writes to the cluster.
  - <<: *plugin
    name: scheduler-simulate
    short_description: Dry-run the scheduler on manifests
    description: *plan
