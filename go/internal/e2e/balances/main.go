// Balances keeps each account's balance. It is a job with no event time.
package main

import (
	"context"

	"forebay/flow"
)

type move struct {
	Account string `yson:"account"`
	Amount  int64  `yson:"amount"`
}

type balance struct {
	flow.YSONMessage
	Account string `yson:"account"`
	Balance int64  `yson:"balance"`
}

var moves = flow.NewYSONStream[move]("moves")
var balances = flow.NewYSONStream[balance]("balances")

func add(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var input move
	if err := msg.ConvertTo(&input); err != nil {
		return err
	}
	sum, err := flow.OpenYSONState[int64](rt, "sum", msg)
	if err != nil {
		return err
	}
	*sum.Value() += input.Amount

	output := flow.NewYSONMessage[balance](balances.ID)
	output.Account, output.Balance = input.Account, *sum.Value()
	encoded, err := flow.ConvertFrom(rt, output)
	if err != nil {
		return err
	}
	out.AddMessage(encoded)
	return nil
}

var adder = flow.NewRowComputation("add", flow.RowFunc(add)).
	From(moves).KeyBy("account").State("sum").To(balances)

func main() {
	flow.Main("Keeps each account's balance", func(p *flow.Pipeline) error {
		p.Add(flow.NewSource(moves), adder)
		p.Write("results", balances)
		return nil
	})
}
