package kubetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Wipe removes every object created since the cluster started, so that one control plane can serve many
// cases. It deletes from etcd, where no finalizer or grace period holds anything back, and watchers see
// ordinary deletions. Running components may stay. Changes to built-in objects, such as labels on the
// default namespace, are not undone.
func (c *Cluster) Wipe(ctx context.Context) error {
	// A controller that heard of a pod's end before its owner's would replace the pod, at some later moment.
	restart := c.controllers != nil && c.controllers.running()
	if restart {
		c.controllers.Stop()
	}
	if err := c.deleteAll(ctx); err != nil || !restart {
		return err
	}
	fresh, err := c.StartProcess(c.controllers.cmd.Path, c.controllers.cmd.Args[1:]...)
	if err != nil {
		return err
	}
	c.controllers.Process = fresh
	return c.controllers.waitServing(ctx, "/healthz")
}

func (c *Cluster) deleteAll(ctx context.Context) error {
	return Eventually(ctx, func(ctx context.Context) error {
		keys, err := c.storedKeys(ctx)
		if err != nil {
			return err
		}
		keys = slices.DeleteFunc(keys, c.builtIn.Has)
		if err := c.deleteKeys(ctx, keys); err != nil {
			return err
		}
		// Look again, as a request may have been under way.
		if slices.ContainsFunc(keys, func(key string) bool { return resourceOf(key) == "pods" }) {
			return errors.New("pods keep coming back")
		}
		// A consistent read returns once the server's cache has caught up.
		_, err = c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		return err
	})
}

const registry = "/registry/"

func resourceOf(key string) string {
	resource, _, _ := strings.Cut(strings.TrimPrefix(key, registry), "/")
	return resource
}

// deleteKeys deletes a whole resource in one request where it has no built-in object.
func (c *Cluster) deleteKeys(ctx context.Context, keys []string) error {
	shared, whole := sets.New[string](), sets.New[string]()
	for key := range c.builtIn {
		shared.Insert(resourceOf(key))
	}
	var ranges []keyRange
	for _, key := range keys {
		if resource := resourceOf(key); shared.Has(resource) {
			ranges = append(ranges, keyRange{Key: []byte(key)})
		} else {
			whole.Insert(resource)
		}
	}
	for resource := range whole {
		ranges = append(ranges, under(registry+resource+"/"))
	}
	for _, r := range ranges {
		if err := c.callEtcd(ctx, "deleterange", r, new(struct{})); err != nil {
			return err
		}
	}
	return nil
}

// A keyRange is a request to etcd's JSON gateway.
type keyRange struct {
	Key      []byte `json:"key"`
	End      []byte `json:"range_end,omitempty"`
	KeysOnly bool   `json:"keys_only,omitempty"`
}

func under(prefix string) keyRange {
	end := []byte(prefix)
	end[len(end)-1]++
	return keyRange{Key: []byte(prefix), End: end}
}

func (c *Cluster) storedKeys(ctx context.Context) ([]string, error) {
	request := under(registry)
	request.KeysOnly = true
	var reply struct{ Kvs []struct{ Key []byte } }
	if err := c.callEtcd(ctx, "range", request, &reply); err != nil {
		return nil, err
	}
	keys := make([]string, len(reply.Kvs))
	for i, kv := range reply.Kvs {
		keys[i] = string(kv.Key)
	}
	return keys, nil
}

func (c *Cluster) callEtcd(ctx context.Context, method string, keys keyRange, reply any) error {
	body, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd %s: %s", method, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
