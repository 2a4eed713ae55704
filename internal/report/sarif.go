package report

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/finding"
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
		Results []sarifResult `json:"results"`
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
		HelpURI          string    `json:"helpUri"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID    string           `json:"ruleId"`
		RuleIndex int              `json:"ruleIndex"`
		Level     finding.Severity `json:"level"`
		Message   sarifText        `json:"message"`
		Locations []sarifLocation  `json:"locations"`
	}
	sarifLocation struct {
		Physical *sarifPlace   `json:"physicalLocation,omitempty"`
		Logical  []sarifObject `json:"logicalLocations"`
	}
	sarifPlace struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region,omitzero"`
	}
	sarifObject struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	}
)

const homePage = "https://github.com/berth-scheduler/berth"

// In a SARIF message, braces mark arguments and square brackets mark links.
var sarifEscapes = strings.NewReplacer("{", "{{", "}", "}}", "](", `\](`)

// SARIF writes findings as a SARIF 2.1.0 log. The rules must include those of the findings.
func SARIF(w io.Writer, version string, rules []finding.Rule, findings []finding.Finding) error {
	var run sarifRun
	run.Tool.Driver = sarifDriver{Name: "berth", Version: version, InformationURI: homePage}
	for _, r := range rules {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{r.Name, sarifText{r.Summary}, homePage + "/blob/main/docs/lint.md"})
	}
	for _, f := range findings {
		object := strings.TrimPrefix(f.Namespace+"/"+f.Object, "/")
		run.Results = append(run.Results, sarifResult{
			RuleID: f.Rule, RuleIndex: slices.IndexFunc(rules, func(r finding.Rule) bool { return r.Name == f.Rule }), Level: f.Severity,
			Message:   sarifText{sarifEscapes.Replace(object + ": " + f.Text + "\nhelp: " + f.Help)},
			Locations: []sarifLocation{{Physical: placeOf(f), Logical: []sarifObject{{object, "resource"}}}},
		})
	}
	return JSON(w, sarifLog{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// placeOf points at a chart's template if there is one, since that is the file in the repository.
func placeOf(f finding.Finding) *sarifPlace {
	place := &sarifPlace{}
	switch {
	case f.Template != "":
		place.Artifact.URI, place.Region.StartLine = fileURI(f.Template), 1
	case f.File != "":
		place.Artifact.URI, place.Region.StartLine = fileURI(f.File), f.Line
	default:
		return nil
	}
	return place
}

func fileURI(path string) string {
	if address, err := url.Parse(path); err == nil && address.Host != "" {
		return address.String()
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
