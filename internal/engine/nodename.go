package engine

func (cy *cycle) prepareNodeName() bool { return cy.pod.Spec.NodeName != "" }

func (cy *cycle) filterNodeName() {
	cy.keep(Cause{Reason: OtherNodeName}, cy.only(cy.pod.Spec.NodeName))
}
