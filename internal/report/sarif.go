package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/checkout"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/words"
)

// The part of SARIF 2.1.0 that code-scanning services read.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations,omitempty"`
		Results     []sarifResult     `json:"results"`
	}
	sarifInvocation struct {
		Successful bool          `json:"executionSuccessful"`
		Notices    []sarifNotice `json:"toolExecutionNotifications"`
	}
	sarifNotice struct {
		Message sarifText `json:"message"`
	}
	sarifDriver struct {
		Name           string      `json:"name"`
		Version        string      `json:"version"`
		InformationURI string      `json:"informationUri"`
		Rules          []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
		FullDescription  sarifText `json:"fullDescription"`
		Help             sarifText `json:"help"`
		HelpURI          string    `json:"helpUri"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID       string            `json:"ruleId"`
		RuleIndex    int               `json:"ruleIndex"`
		Level        answer.Severity   `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations"`
		Fingerprints sarifFingerprints `json:"partialFingerprints"`
	}
	sarifFingerprints struct {
		Primary string `json:"primaryLocationLineHash"`
	}
	sarifLocation struct {
		Physical sarifPlace    `json:"physicalLocation"`
		Logical  []sarifObject `json:"logicalLocations"`
	}
	sarifPlace struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine   int `json:"startLine"`
			StartColumn int `json:"startColumn"`
			EndLine     int `json:"endLine"`
			EndColumn   int `json:"endColumn"`
		} `json:"region"`
	}
	sarifObject struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	}
)

const homePage = "https://github.com/berth-scheduler/berth"

// In a SARIF message, braces mark arguments and square brackets mark links.
var sarifEscapes = strings.NewReplacer("{", "{{", "}", "}}", "](", `\](`)

// GitHub's limits. It refuses a whole log that passes one.
const (
	maxSARIFResults     = 25_000
	maxSARIFDescription = 1024
)

// SARIF writes findings, which come gravest first, and doubts as a SARIF 2.1.0 log that GitHub accepts.
// Manual is the page in docs that describes the rules.
func SARIF(w io.Writer, version, manual string, rules []answer.Rule, findings []answer.Finding, doubts answer.Doubts) error {
	findings = withDoubts(findings, doubts)
	var run sarifRun
	run.Tool.Driver = sarifDriver{Name: "berth", Version: version, InformationURI: homePage}
	page, indexes := homePage+"/blob/main/docs/"+manual, map[string]int{}
	describe := func(r answer.Rule) {
		summary := sarifText{fmt.Sprintf("%.*s", maxSARIFDescription, cmp.Or(r.Summary, r.Name))}
		help := sarifText{summary.Text + "\n\nEach alert says what to change. To accept one, add the rule to the object's " + sim.IgnoreAnnotation + " annotation. See " + page}
		indexes[r.Name] = len(run.Tool.Driver.Rules)
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{r.Name, summary, summary, help, page})
	}
	for _, r := range rules {
		describe(r)
	}
	if over := len(findings) - maxSARIFResults; over > 0 {
		findings = findings[:maxSARIFResults]
		run.Invocations = []sarifInvocation{{true, []sarifNotice{{sarifText{"findings left out, of the least grave: " + words.Number(over)}}}}}
	}

	repository, seen := checkout.Here(), map[string]int{}
	for _, f := range findings {
		if _, described := indexes[f.Rule]; !described {
			describe(answer.Rule{Name: f.Rule, Summary: doubtSummaries[answer.DoubtKind(f.Rule)]})
		}
		object := qualified(f.Namespace, f.Object)
		// No line or wording goes into it, so an alert outlives edits around it.
		identity := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{f.Rule, object, f.Field})))
		seen[identity]++
		run.Results = append(run.Results, sarifResult{
			RuleID: f.Rule, RuleIndex: indexes[f.Rule], Level: f.Severity,
			Message:      sarifText{sarifEscapes.Replace(object + ": " + f.Text + "\nhelp: " + f.Help)},
			Locations:    []sarifLocation{{Physical: placeOf(f, object, repository), Logical: []sarifObject{{object, "resource"}}}},
			Fingerprints: sarifFingerprints{fmt.Sprintf("%s:%d", identity, seen[identity])},
		})
	}
	return JSON(w, sarifLog{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0", []sarifRun{run}})
}

var doubtSummaries = map[answer.DoubtKind]string{
	answer.DoubtUnchecked: "berth could not model a workload",
	answer.DoubtLuck:      "another order or tie-break ends badly",
	answer.DoubtGaps:      "the answer rests on something that could not be read",
}

// withDoubts adds each doubt as a finding of the rule that has its kind's name: an error, or a note if it is allowed.
// A run that fails for a doubt alone would otherwise upload an empty list, which closes every alert.
func withDoubts(findings []answer.Finding, doubts answer.Doubts) []answer.Finding {
	var failing, allowed []answer.Finding
	for _, d := range doubts {
		f := answer.Finding{
			Rule: string(d.Kind), Severity: answer.Error, Namespace: d.Namespace, Object: cmp.Or(d.Workload, d.Resource, "cluster"),
			File: d.File, Line: d.Line, Template: d.Template, Text: d.Text, Help: "to accept what berth cannot vouch for, add --allow " + string(d.Kind),
		}
		if d.Kind == answer.DoubtRemoval {
			f.Help = "see `berth drill drain` of the nodes of --without"
		}
		if d.Allowed {
			f.Severity, f.Help = answer.Note, "it is allowed to pass"
			allowed = append(allowed, f)
		} else {
			failing = append(failing, f)
		}
	}
	return slices.Concat(failing, findings, allowed)
}

// placeOf points at the file in the repository: a chart's template, if there is one. Every
// result needs a place, so an object that no file holds gets a stable path made of its name.
func placeOf(f answer.Finding, object string, repository *checkout.Checkout) (place sarifPlace) {
	var file string
	line := 1
	switch address, err := url.Parse(f.File); {
	case f.Template != "":
		file = repository.Template(f.Template)
	case f.File == "":
		file = path.Join("cluster", object)
	case f.File == source.StdinName, strings.HasPrefix(f.File, "/dev/"):
		file = path.Join("stdin", object)
	case err == nil && address.Host != "":
		file, line = path.Join(address.Hostname(), address.Path), max(f.Line, 1)
	default:
		file, line = repository.Path(f.File), max(f.Line, 1)
	}
	uri := url.URL{Path: file}
	if filepath.IsAbs(file) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(file, "/")
	}
	place.Artifact.URI = uri.String()
	place.Region.StartLine, place.Region.StartColumn, place.Region.EndLine, place.Region.EndColumn = line, 1, line, 1
	return place
}
