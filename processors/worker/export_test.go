package worker

var Receive = (*Worker).receive
