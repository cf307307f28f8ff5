// In C-RASP: whether A has never trailed B in the count, nor had three votes in a row.
// --vocab AB --max-len 1000
#import pred

trails = #"A" < #"B"
second = "A" && (#[pred] "A") > 0
third = "A" && (#[pred] second) > 0
close_race = #(trails || third) == 0
