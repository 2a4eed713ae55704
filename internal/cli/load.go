package cli

import (
	"context"

	"github.com/berth-scheduler/berth"
)

// load reads the manifests, which are nil without -f or -k, then the configuration and the cluster.
func (in *inputs) load() (*berth.Cluster, *berth.Manifests, error) {
	manifests, err := in.manifests()
	if err != nil {
		return nil, nil, err
	}
	cluster, err := in.loadCluster(manifests)
	return cluster, manifests, err
}

func (in *inputs) loadCluster(adapters *berth.Manifests) (*berth.Cluster, error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	return readCluster(in, adapters, func(ctx context.Context, from berth.ClusterSource) (*berth.Cluster, error) {
		return berth.Load(ctx, from, settings)
	})
}

// options are those that the shared flags give. Progress may be nil.
func (in *inputs) options(progress func(done, total int)) berth.Options {
	return berth.Options{Namespace: in.shownNamespace(), Allow: in.allow, Without: in.without, Warn: in.warn, Progress: progress}
}

func (in *inputs) manifests() (*berth.Manifests, error) {
	delivery, err := in.deliveryRequest()
	if err != nil || !in.hasManifests() {
		return nil, err
	}
	files := in.filesAt(in.files)
	files.Namespace = in.namespace()
	var from berth.ManifestSource = files
	if in.kustomization != "" {
		from = berth.Kustomization{Dir: in.kustomization, Namespace: files.Namespace, Warn: in.warn}
	}
	manifests, err := berth.ReadManifests(in.cmd.Context(), from)
	if err != nil {
		return nil, err
	}
	manifests.Delivery = delivery
	return manifests, nil
}

func (in *inputs) settings() (settings berth.Settings, err error) {
	settings = berth.Settings{MachinesFile: in.machinesFile, KubeVersion: in.release.version, FeatureGates: in.release.gates}
	if in.configFile != "" {
		settings.Scheduler, err = berth.ReadSchedulerConfig(in.configFile)
	}
	return settings, err
}

// readCluster has read take the cluster from --snapshot, or else from the kubeconfig context, and passes on its warnings.
func readCluster[T interface{ Warnings() []string }](in *inputs, adapters *berth.Manifests, read func(context.Context, berth.ClusterSource) (T, error)) (cluster T, err error) {
	update, stop := startProgress(in.cmd, "reading the cluster")
	from, err := in.clusterSource(adapters, update)
	if err == nil {
		cluster, err = read(in.cmd.Context(), from)
	}
	stop()
	if err == nil {
		for _, warning := range cluster.Warnings() {
			in.warn(warning)
		}
	}
	return cluster, err
}

// clusterSource takes adapters from --adapters, and then from manifests, which may be nil.
func (in *inputs) clusterSource(manifests *berth.Manifests, progress func(done, total int)) (berth.ClusterSource, error) {
	given, err := berth.ReadAdapters(in.cmd.Context(), in.filesAt(in.adapters))
	if err != nil {
		return nil, err
	}
	adapters := []*berth.Manifests{given, manifests}
	switch {
	case in.noCluster:
		return berth.NoCluster{Adapters: adapters}, nil
	case in.hasSnapshot():
		files := in.filesAt(in.snapshots)
		files.Adapters, files.Progress = adapters, progress
		return files, nil
	}
	config, err := in.restConfig()
	return berth.Live{Config: config, PageSize: in.chunkSize, Metrics: in.wantMetrics, Adapters: adapters, Progress: progress}, err
}

func (in *inputs) filesAt(paths []string) berth.Files {
	return berth.Files{Paths: paths, Recursive: in.recursive, Stdin: in.cmd.InOrStdin(), Warn: in.warn}
}

func (in *inputs) warn(message string) { warn(in.cmd, message) }
