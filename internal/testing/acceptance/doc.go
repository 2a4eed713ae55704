// Package acceptance holds the tests that judge the built berth binary by what Kubernetes really does:
// by recorded decisions and incidents, and by a live controller manager and scheduler.
package acceptance
