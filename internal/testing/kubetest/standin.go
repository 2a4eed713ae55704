package kubetest

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// A standIn runs the loops of something that a real cluster has and this one lacks.
type standIn struct {
	ctx    context.Context
	cancel context.CancelFunc
	loops  sync.WaitGroup
}

func (c *Cluster) newStandIn() *standIn {
	s := new(standIn)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	c.onStop(s.Stop)
	return s
}

// Stop ends it and waits until it writes no more.
func (s *standIn) Stop() {
	s.cancel()
	s.loops.Wait()
}

// reconcile calls handle with each object that the informer reports, until it succeeds. It returns
// once the informer has listed them.
func reconcile[T any](ctx context.Context, s *standIn, informer cache.SharedIndexInformer, handle func(context.Context, T) error) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, time.Second))
	context.AfterFunc(s.ctx, queue.ShutDown)
	enqueue := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			queue.Add(key)
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
	}); err != nil {
		return err
	}
	go informer.RunWithContext(s.ctx)

	work := func(key string) {
		defer queue.Done(key)
		if object, exists, _ := informer.GetStore().GetByKey(key); exists {
			if err := handle(s.ctx, object.(T)); err != nil && !apierrors.IsNotFound(err) {
				queue.AddRateLimited(key)
				return
			}
		}
		queue.Forget(key)
	}
	for range 8 {
		s.loops.Go(func() {
			for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
				work(key)
			}
		})
	}
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return ctx.Err()
	}
	return nil
}
